"""A student's first minutes, in real JupyterLab and a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.show import browser

SHEET = "soc504-1-likelihood"


def test_a_slider_moves_the_picture_and_an_answer_gets_feedback(tmp_path):
    if browser.find_chromium() is None:
        pytest.skip("No browser: put chromium on PATH, or run `playwright install chromium`.")
    expect.set_options(timeout=1000 * browser.PATIENCE)
    with browser.lab(tmp_path, density=2) as page:
        expect(page.get_by_role("tab", name="start-here.ipynb")).to_be_visible()

        lecture = browser.open_notebook(page, "lectures/soc504/1-likelihood.ipynb")
        expect(lecture.locator('.jp-OutputArea img[alt]:not([alt=""])').first).to_be_attached()
        browser.run_all(page)
        explorer = lecture.locator(".widget-vbox").first
        picture, readout = explorer.locator("img[title]"), explorer.get_by_role("status")
        handle = explorer.get_by_role("slider").first
        handle.focus()
        pixels, text, source = (
            picture.screenshot(),
            readout.inner_text(),
            picture.get_attribute("src"),
        )
        handle.press("End")
        expect(readout).not_to_have_text(text)
        expect(picture).not_to_have_attribute("src", source)
        assert picture.evaluate(
            "image => image.decode().then(() => image.naturalWidth >= 2 * image.width)"
        )
        assert picture.screenshot() != pixels
        assert lecture.locator('[data-mime-type="application/vnd.jupyter.stderr"]').count() == 0

        sheet = browser.open_notebook(page, f"exercises/{SHEET}.ipynb")
        browser.run_all(page)
        cell = sheet.locator(".jp-CodeCell", has_text="Give one letter").first
        expect(cell).to_contain_text("Not answered yet")
        editor, verdicts = cell.get_by_role("textbox"), set()
        blank = editor.inner_text()
        for letter in blank.splitlines()[0].split("from ")[1].rstrip(".").split(", "):
            prompt = cell.locator(".jp-InputPrompt").inner_text()
            editor.fill(blank.replace('"..."', f'"{letter}"'))
            editor.press("Control+Enter")
            expect(cell.locator(".jp-InputPrompt")).not_to_have_text(prompt)
            expect(cell.locator(".jp-InputPrompt")).not_to_contain_text("*")
            reply = cell.locator(".jp-OutputArea")
            expect(reply).to_contain_text(re.compile("✓ Right|✗ Not yet"))
            verdicts.add("✓ Right" in reply.inner_text())
        assert verdicts == {True, False}
