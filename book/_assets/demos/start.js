// All that a page loads before a demo is tapped. The markup comes from course_lib.show.demo.
for (const button of document.querySelectorAll("button[data-demo]")) {
  const figure = button.closest("figure");
  const warning = figure.querySelector("[role=alert]");
  figure.querySelector("[role=img]").addEventListener("click", () => button.click());
  button.addEventListener("click", async () => {
    button.disabled = true;
    warning.textContent = "";
    try {
      const { start } = await import("./loader.js");
      await start(button.dataset.demo, button.parentElement);
    } catch (error) {
      warning.textContent =
        "The demo could not be loaded. Check your connection, then try again or reload.";
      button.disabled = false;
      console.error(error);
    }
  });
}
