"""Each demo, driven by mouse on a light desk and by touch on a dark phone, against PyTorch."""

import re
import time
from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import pytest
import torch
from PIL import ExifTags, Image
from playwright.sync_api import expect

import course_lib
from booktools import ROOT
from booktools.browser import SCREENS, faults, visit
from course_lib import ops
from course_lib.data.facade_labels import PALETTE
from course_lib.data.pictures import fit, open_picture, to_tensor
from course_lib.data.samples import sample_path
from course_lib.ops.hints import dabbed
from course_lib.show.exhibits import EXHIBITS

pytestmark = pytest.mark.site

LEVEL = 2 / 255
PATIENCE = 120_000  # milliseconds, for a machine that is busy with other tests


class Demo:
    """One demo on a page, with a reader's gestures. Places run from 0 to 1 across an element."""

    def __init__(self, page, name):
        self.page = page
        self.touch = page.evaluate("navigator.maxTouchPoints > 0")
        self.figure = page.locator(f"figure:has([data-demo={name}], .stage.{name})")
        self.still = self.figure.locator("> [role=img]")
        self.stage, self.alert = self.figure.locator(".stage"), self.figure.get_by_role("alert")

    def start(self):
        self.press(self.still)
        self.stage.wait_for()
        return self

    def press(self, target):
        (target.tap if self.touch else target.click)()

    def button(self, name):
        self.press(self.stage.get_by_role("button", name=name, exact=True))

    def pick(self, group, value):
        self.press(self.stage.get_by_role("group", name=group).locator(f"[value='{value}']"))

    def slide(self, name, value):
        self.stage.get_by_role("slider", name=name).fill(str(value))

    def drag(self, area, *places, pace=0.012):
        """By touch, a flick: `pace` seconds from place to place. The next tap must still count."""
        area.evaluate("area => area.scrollIntoView({block: 'center', behavior: 'instant'})")
        box = area.bounding_box()
        path = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in places]
        if self.touch:
            session = self.page.context.new_cdp_session(self.page)
            kinds = ["touchStart", *["touchMove"] * (len(path) - 1), "touchEnd"]
            touches = [[{"x": x, "y": y}] for x, y in path] + [[]]
            began = time.time() - pace * len(path)  # stamped, so the machine's load is no matter
            for number, (kind, points) in enumerate(zip(kinds, touches, strict=True)):
                event = {"type": kind, "touchPoints": points, "timestamp": began + pace * number}
                session.send("Input.dispatchTouchEvent", event)
        else:
            self.page.mouse.move(*path[0])
            self.page.mouse.down()
            for point in path[1:]:
                self.page.mouse.move(*point)
            self.page.mouse.up()
        self.page.evaluate("new Promise(requestAnimationFrame)")  # moves arrive with a frame
        assert area.bounding_box() == box, "the gesture scrolled the page"

    def pictures(self):
        """Every canvas, once the model has caught up."""
        self.figure.locator("[aria-busy=false]").wait_for()
        urls = self.stage.locator("canvas").evaluate_all("all => all.map((c) => c.toDataURL())")
        return [decoded(url) for url in urls]


def decoded(url):
    return to_tensor(Image.open(BytesIO(b64decode(url.partition(",")[2]))).convert("RGB"))


def assert_same(shown, wanted):
    torch.testing.assert_close(shown, wanted.view_as(shown), rtol=0, atol=LEVEL)


def load(name):
    return course_lib.load(name, "cpu")


@pytest.fixture
def screen():
    return "desktop"


both_screens = pytest.mark.parametrize("screen", SCREENS)


@pytest.fixture
def requests():
    return []


@pytest.fixture
def page(browser, address, screen, requests):
    theme = "dark" if screen == "phone" else "light"
    with browser.new_context(**SCREENS[screen], color_scheme=theme) as context:
        context.set_default_timeout(PATIENCE)
        context.on("request", lambda request: requests.append(request))
        page = context.new_page()
        visit(page, f"{address}book/playground.html")
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert (errors, faults(page)) == ([], [])
    sent = [r for r in requests if not r.url.startswith(("data:", "blob:"))]
    assert all(r.method == "GET" and r.url.startswith(address) for r in sent)


@both_screens
def test_an_outline_is_painted_as_it_is_drawn(page):
    demo, model = Demo(page, "emoji").start(), load("pix2pix-emoji")
    outline, painted = demo.pictures()
    assert_same(outline, to_tensor(EXHIBITS["emoji"].examples()["pictures"]["confused face"]))
    assert_same(painted, model.translate(outline))

    sheet = demo.stage.get_by_role("application")
    demo.button("Clear")
    demo.drag(sheet, (0.25, 0.75), (0.5, 0.75), (0.75, 0.75))
    line, painted = demo.pictures()
    ink = (1 - line[0]) / 2
    assert ink[47:49, 17:47].min() > 0.4 and ink[:, 32].sum() == pytest.approx(1.5, abs=0.2)
    assert_same(painted, model.translate(line))

    demo.pick("Tool", "circle")
    demo.drag(sheet, (0.5, 0.3), (0.6, 0.3), (0.75, 0.3))
    ring, painted = demo.pictures()
    assert ring[0, 19, [16, 32, 48]].sign().tolist() == [-1, 1, -1]
    assert_same(painted, model.translate(ring))
    demo.button("Undo")
    assert torch.equal(demo.pictures()[0], line)

    demo.pick("Tool", "eraser")
    demo.drag(sheet, (0.1, 0.75), (0.5, 0.75), (0.9, 0.75))
    assert demo.pictures()[0].min() == 1

    demo.pick("Tool", "blue")
    demo.drag(sheet, (0.51, 0.51), (0.52, 0.51))
    dab, painted = demo.pictures()
    truth = torch.ones(1, 3, 64, 64)
    truth[0, :, 32, 32] = dab[:, 32, 32]
    assert dab[2, 32, 32] > dab[0, 32, 32] + 1
    assert_same(dab, dabbed(torch.ones_like(truth), truth, count=1)[0])
    assert_same(painted, model.translate(dab))


@both_screens
def test_a_facade_is_built_from_the_true_labels(page):
    demo = Demo(page, "facade").start()
    wanted, _ = demo.pictures()
    demo.pick("Label", "shop")
    demo.drag(demo.stage.get_by_role("application"), (0.75, 0.5), (0.5, 0.4), (0.25, 0.25))
    wanted[:, 32:64, 32:96] = torch.tensor(PALETTE["shop"])[:, None, None] / 127.5 - 1
    labels, building = demo.pictures()
    assert_same(labels, wanted)
    assert_same(building, load("pix2pix-facades").translate(labels))


def test_the_keyboard_alone_starts_a_demo_and_draws(page):
    demo = Demo(page, "emoji")
    demo.figure.get_by_role("button").press("Enter")
    demo.stage.wait_for()
    demo.stage.get_by_role("button", name="Clear").press("Enter")
    sheet = demo.stage.get_by_role("application")
    for key in ["ArrowUp"] * 2 + ["Space"] + ["ArrowRight"] * 5 + ["Space", "ArrowDown"]:
        sheet.press(key)
    rows, columns = (demo.pictures()[0][0] < 0).nonzero().T
    assert [int(x) for x in (*rows.aminmax(), *columns.aminmax())] == [27, 28, 32, 41]


@both_screens
def test_a_phone_photo_is_painted_the_right_way_up(page, requests, tmp_path):
    demo = Demo(page, "monet").start()
    upright = open_picture(sample_path("castle")).crop((200, 0, 584, 512)).resize((1536, 2048))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # stored on its side, as a phone does
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "phone.jpg", exif=exif, quality=95)
    requests.clear()
    with page.expect_file_chooser() as chooser:
        demo.button("Choose your photo")
    chooser.value.set_files(tmp_path / "phone.jpg")
    demo.stage.locator("canvas[width='256'][height='341']").last.wait_for()
    photo, painting = demo.pictures()
    assert (photo - to_tensor(fit(upright, 256))).abs().mean() < 4 * LEVEL
    assert_same(painting, load("cyclegan-monet").translate(photo))
    assert requests == []
    assert [worker.url.rpartition("/")[2] for worker in page.workers] == ["worker.js"]

    with page.expect_download() as download:
        demo.button("Save")
    assert torch.equal(course_lib.read_image(download.value.path()), painting)


def test_odd_files_get_a_message_or_a_sensible_picture(page, tmp_path):
    demo = Demo(page, "monet").start()
    picker, before = demo.stage.locator("[type=file]"), demo.pictures()
    picker.set_input_files({"name": "<b>notes.jpg", "mimeType": "image/jpeg", "buffer": b"words"})
    expect(demo.alert).to_contain_text("“<b>notes.jpg” is not a picture", timeout=PATIENCE)
    assert all(map(torch.equal, demo.pictures(), before))

    for size, wanted in [((3, 2), (2, 3)), ((8000, 400), (51, 1024))]:
        Image.new("RGBA", size).save(tmp_path / "clear.png")
        picker.set_input_files(tmp_path / "clear.png")
        demo.stage.locator(f"canvas[width='{wanted[1]}']").first.wait_for()
        photo, painting = demo.pictures()
        assert torch.equal(photo, torch.ones(3, *wanted))  # laid on white
        assert_same(painting, load("cyclegan-monet").translate(photo))
    expect(demo.alert).to_be_hidden()


def parents(checkpoint, truncation):
    model, chosen = load(checkpoint), EXHIBITS["faces"].examples()[checkpoint]["chosen"]
    codes = model.codes(max(chosen) + 1, truncation=truncation)
    return model, *(codes[index] for index in chosen)


@both_screens
def test_faces_mix_content_and_style_by_layer(page):
    demo = Demo(page, "faces").start()
    model, a, b = parents("diagonal-gan-faces", 0.8)
    for shown, codes in zip(demo.pictures(), (a, replace(a, style=b.style), b), strict=True):
        assert_same(shown, model.render(codes))

    content = demo.stage.get_by_role("slider", name="Content")
    demo.drag(content, (0.03, 0.5), (0.5, 0.5), (1, 0.5), pace=0.2)
    demo.slide("Truncation", 0.5)
    for side in (4, 16):
        demo.pick("Layers", side)
    model, a, b = parents("diagonal-gan-faces", 0.5)
    wanted = a, b.mix(a, style=[0, 1, 4, 5]), b
    for shown, codes in zip(demo.pictures(), wanted, strict=True):
        assert_same(shown, model.render(codes))

    demo.slide("Style", 0)
    first, mixed, second = demo.pictures()
    assert_same(mixed, model.render(replace(b, style=a.style)))
    demo.button("New B")
    now = demo.pictures()
    assert torch.equal(now[0], first) and (now[2] - second).abs().mean() > 4 * LEVEL


def test_stylegan_adds_the_noise_control(page):
    demo = Demo(page, "faces").start()
    expect(demo.stage.get_by_role("slider", name="Noise")).to_be_hidden()
    demo.pick("Generator", "stylegan-faces")
    demo.slide("Noise", 30)
    expect(demo.stage.get_by_role("slider", name="Content")).to_be_hidden()
    model, a, b = parents("stylegan-faces", 0.8)
    wanted = replace(a.mix(b, style=range(4, 10)), noise=tuple(30 * layer for layer in a.noise))
    mixed = demo.pictures()[1]
    assert_same(mixed, model.render(wanted))
    demo.button("New noise")
    assert (demo.pictures()[1] - mixed).abs().mean() > 3 * LEVEL


@both_screens
def test_stargan2_follows_the_reference_and_its_domain(page):
    demo, model = Demo(page, "reference").start(), load("stargan2-faces")
    faces = EXHIBITS["reference"].examples()
    for source, domain in [("short hair 13", "long"), ("long hair 12", "short")]:
        demo.pick("Source", source)
        demo.pick("Reference", f"{domain} hair 2")
        x = to_tensor(faces["sources"][source])
        reference = to_tensor(faces["references"][domain][f"{domain} hair 2"])
        wanted = x, model.translate(x, domain, reference=reference), reference
        assert_same(torch.stack(demo.pictures()), torch.stack(wanted))


def cloud(demo, tint):
    dots = demo.stage.locator(f".point.tint-{tint}")
    xy = dots.evaluate_all("all => all.map((d) => [+d.getAttribute('cx'), +d.getAttribute('cy')])")
    return torch.tensor(xy, dtype=torch.float64)


def assert_maps(demo, style_mean, style_axes):
    """The points and costs are the library's, for a style whose axes are these rows."""
    x = cloud(demo, "content")
    axes = 2**0.5 * torch.tensor(style_axes, dtype=torch.float64)
    style = torch.cat([axes, -axes]) + torch.tensor(style_mean)
    costs = {}
    for name, move in [("AdaIN", ops.adain), ("WCT", ops.wct), ("Optimal", ops.gaussian_transport)]:
        demo.pick("Map", name)
        wanted = move(x.T[None, ..., None], style.T[None, ..., None])[0, ..., 0].T
        torch.testing.assert_close(cloud(demo, "ink"), wanted, rtol=0, atol=2e-3)
        card = demo.stage.locator(f"label:has([value={name}])")
        cost = float(card.locator("output").inner_text())
        assert cost == pytest.approx((wanted - x).square().sum(1).mean().item(), abs=0.01)
        costs[name] = cost, card.locator("small").inner_text()
    return costs


@both_screens
def test_the_ellipses_move_points_as_the_library_does(page):
    demo, start = Demo(page, "ellipses").start(), EXHIBITS["ellipses"].examples()
    plane, limit = demo.stage.locator("svg"), start["limit"]

    def drag(name, x, y):
        handle, box = demo.stage.get_by_label(name).bounding_box(), plane.bounding_box()
        grip = [
            (handle[a] + handle[b] / 2 - box[a]) / box[b]
            for a, b in (("x", "width"), ("y", "height"))
        ]
        demo.drag(plane, grip, (0.5, 0.5), (0.5 + x / limit / 2, 0.5 - y / limit / 2))

    drag("style ellipse, centre", 0.5, -0.5)
    drag("style ellipse, first axis", 0.5 + 1.6, -0.5 + 1.2)
    drag("style ellipse, second axis", 0.5 - 0.36, -0.5 + 0.48)
    costs = assert_maps(demo, [0.5, -0.5], [[0.8, 0.6], [-0.18, 0.24]])
    assert costs["Optimal"][0] < costs["WCT"][0]
    assert [verdict.split()[0] for _, verdict in costs.values()] == ["wrong", "right", "right"]

    demo.stage.get_by_label("content ellipse, centre").press("ArrowRight")
    x, y = start["ellipses"]["content"]["mean"]
    assert cloud(demo, "content").mean(0).tolist() == pytest.approx([x + 0.1, y], abs=1e-4)
    drag("content ellipse, first axis", x + 0.1, y + 2)
    drag("style ellipse, first axis", 0.5 + 2, -0.5)
    assert len(set(assert_maps(demo, [0.5, -0.5], [[1, 0], [0, 0.3]]).values())) == 1


def test_nothing_loads_before_the_tap_and_a_failed_load_can_be_retried(page, requests):
    def fetched():
        return [found[1] for r in requests if (found := re.search(r"/demos/([^?]*)", r.url))]

    assert sorted(fetched()) == ["demos.css", "start.js"]
    demo, held = Demo(page, "emoji"), []
    page.route("**/*.onnx", lambda route: held.append(route), times=1)
    demo.press(demo.still)
    demo.figure.get_by_text(re.compile(r"Loading [1-9]\d of \d+ MB")).wait_for()  # the runtime
    held[0].abort()
    expect(demo.alert).to_contain_text("could not be loaded", timeout=PATIENCE)

    demo.start()
    Demo(page, "facade").start()
    expect(demo.alert).to_be_hidden()
    assert sum(name.endswith(".wasm") for name in fetched()) == 1

    assert (demo.stage.is_visible(), demo.still.is_visible()) == (True, False)
    page.emulate_media(media="print")
    assert (demo.stage.is_visible(), demo.still.is_visible()) == (False, True)
    page.emulate_media(media="screen")


@pytest.mark.parametrize("name", EXHIBITS)
def test_a_demo_starts_in_its_lesson(browser, address, name):
    (lesson,) = (p for p in ROOT.glob("book/[0-9]*.py") if f'show.demo("{name}")' in p.read_text())
    with browser.new_context(**SCREENS["phone"]) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        visit(page, f"{address}book/{lesson.stem}.html")
        expect(Demo(page, name).start().alert).to_be_hidden()
        assert faults(page) == []
