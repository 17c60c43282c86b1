// The search page quotes a result's source. Let it quote the prose, and no code or TeX.
document.addEventListener("DOMContentLoaded", () => {
  const SOURCE = "pre, svg, summary, .listing-file, .column-name";
  const quote = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    for (const part of page.querySelectorAll(SOURCE)) part.remove();
    for (const maths of page.querySelectorAll(".math")) {
      const tex = maths.textContent.trim().slice(2, -2);
      maths.textContent = /[\\_^{]/.test(tex) ? "…" : tex;
    }
    return quote(page.documentElement.outerHTML, anchor);
  };
});
