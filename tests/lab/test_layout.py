"""The page on a laptop, on a phone, and by keyboard."""

import itertools

from lab.driving import A
from selenium.webdriver import Keys

LARGE = "wind: 1" + " 0" * 23 + "\nrewards: (1, 1)=-5\nS" + "." * 23 + "\n" + ("." * 24 + "\n") * 22 + "." * 23 + "G"


def overlap(one, other):
    return all(one[a] < other[b] - 1 and other[a] < one[b] - 1 for a, b in (("left", "right"), ("top", "bottom")))


def test_the_curve_is_above_the_fold_and_nothing_is_cut_off_or_fetched_from_elsewhere(page):
    for change in lambda: None, lambda: page.click("#actions"), lambda: page.pick("windy"):
        change()
        assert page.boxes("#chart")[0]["bottom"] <= 800
    for width in 1280, 390:
        page.resize(width, 800)
        assert not any(page.each("html, #commands pre", "it.scrollWidth > it.clientWidth"))
    fetched = page.script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert fetched and all(name.startswith(page.url) for name in fetched)


def test_a_quick_drag_leaves_no_holes_and_a_message_moves_nothing(page):
    before = page.boxes(".grid")
    page.script("import('./fields.js').then(({ say }) => say('compiling '.repeat(40)))")
    page.wait(lambda: page.text("#status"))
    assert page.boxes(".grid") == before
    page.drag("#", (0, 0), (0, 11))
    assert page.rows()[0] == "#" * 12


def test_wind_shows_on_its_cells_and_one_stroke_erases_it(page):
    page.pick("windy")
    stripes = page.each(f"{A} [role=row]:first-child .cell", "getComputedStyle(it, '::before').backgroundImage")
    assert [image != "none" for image in stripes] == [False] * 3 + [True] * 6 + [False]
    page.drag("calm", (0, 0), (0, 9))
    assert "wind" not in page.download()
    page.type("#wind", "2")
    page.drag("wind", (0, 1), (2, 1))
    assert "wind: 0 2 0 " in page.download() and page.texts(f"{A} .winds span")[1] == "↑2"


def test_the_overlays_numbers_clear_the_arrows(page):
    page.click("#overlay")
    page.run(1000)
    ink = "[...it.querySelectorAll('.arrows, .value, .exact')].map((part) => part.getBoundingClientRect().toJSON())"
    for width in 1280, 390:
        page.resize(width, 800)
        cells = page.each(f"{A} .cell:has(.arrow)", ink)
        assert cells and all(box["height"] for boxes in cells for box in boxes)
        assert not any(overlap(*pair) for boxes in cells for pair in itertools.combinations(boxes, 2))


def test_on_a_phone_a_drag_paints_a_tap_reads_and_the_brushes_stay(page):
    page.resize(390, 700, phone=True)
    page.swipe(page.middle((1, 4)))
    assert page.text(f"{A} caption") == "(1, 4) open" and "#" not in page.download()
    page.click('[value="#"]')
    page.swipe(*map(page.middle, [(0, 2), (1, 2), (2, 2), (2, 5)]))
    assert page.rows()[:3] == ["..#.........", "..#.........", "..####......"]
    page.script("scrollTo(0, 900)")
    assert all(0 < box["top"] < box["bottom"] < 150 for box in page.boxes("#brushes label"))


def test_on_a_large_grid_rewards_show_and_the_keyboard_paints_in_sight(page):
    page.resize(390, 500)
    page.follow(map=LARGE, learners=[{"method": "q-learning", "settings": {}}])
    assert page.texts(f"{page.cell(1, 1)} .pays") == ["−5"]
    page.find(page.cell(23, 0)).send_keys("h", Keys.SPACE, Keys.RIGHT, "c", Keys.SPACE)
    assert page.rows()[23].startswith("HC.")
    page.script("scrollBy(0, document.activeElement.getBoundingClientRect().top - 200)")
    page.browser.switch_to.active_element.send_keys(Keys.UP * 9)
    assert page.each(":focus", "it.place") == [[14, 1]]
    assert page.boxes(":focus")[0]["top"] >= page.boxes("#bar")[0]["bottom"]
