import json
import random
import re

from playwright.sync_api import expect

from tests.board.test_tables import HOSTILE, upload
from tests.sites import probe_job


def editor(page, name):
    return page.get_by_role("textbox", name=name, exact=True)


def selection(area):
    return area.evaluate("(area) => area.value.slice(area.selectionStart, area.selectionEnd)")


def submit(page):
    page.get_by_role("button", name="Submit", exact=True).click()
    page.wait_for_url(re.compile("#/dashboard"))
    return re.search(r"job_id=(\d+)", page.url)[1]


def test_a_table_is_uploaded_and_a_job_from_picked_files_reads_it(page, site):
    page.goto(f"{site.url}/#/tables?view=upload")
    upload(page, "id,x\na,1\nb,2\n", Namespace="submitted")
    expect(page.get_by_text("Uploaded 2 rows")).to_be_visible()

    conf, _ = probe_job(hosts=())
    conf["component_parameters"] = {"common": {"reader": {"table": {"namespace": "submitted", "name": "people"}}}}
    dsl = {"components": {"reader": {"module": "Reader", "output": {"data": ["data"]}}}}
    page.get_by_role("link", name="Submit", exact=True).click()
    for name, document in (("conf", conf), ("DSL", dsl)):
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name=f"Open a {name} file").click()
        text = json.dumps(document, indent=2).replace("\n", "\r\n")
        chooser.value.set_files({"name": "job.json", "mimeType": "text/plain", "buffer": text.encode("utf-8-sig")})
    job = site.wait(submit(page))
    assert (job["state"], job["tables"][0]["rows"]) == ("success", 2)
    expect(page.locator("main .state-success").first).to_be_visible()


def test_faults_and_notes_are_shown_at_their_place_and_reached_by_keyboard(page, site, axe):
    conf, dsl = probe_job()
    conf["component_parameters"]["common"][HOSTILE] = {}
    page.goto(f"{site.url}/#/submit")
    editor(page, "Conf").fill('{\n  "role": {"guest": [9999,]}\n}')
    expect(page.get_by_role("button", name="line 2, column 26: remove the comma")).to_be_visible()

    editor(page, "Conf").fill(json.dumps(conf, indent=2).replace("10000", '"ten"'))
    editor(page, "DSL").fill(json.dumps(dsl, indent=2).replace("Probe", "Prob"))
    expect(page.get_by_role("button", name="Fault at line 4, column 7")).to_contain_text('did you mean "Probe"')
    expect(page.get_by_role("button", name="Submit", exact=True)).to_be_disabled()
    editor(page, "Conf").press("Tab")
    page.keyboard.press("Enter")
    expect(editor(page, "Conf")).to_be_focused()
    assert selection(editor(page, "Conf")) == '"ten"'
    axe()

    page.keyboard.type("10000")
    editor(page, "DSL").fill(json.dumps(dsl))
    expect(page.get_by_text("Ready to submit, 1 note")).to_be_visible()
    page.get_by_role("button", name="Note at line").click()
    assert selection(editor(page, "Conf")) == f'"{HOSTILE}": {{'
    assert page.locator("main img").count() == 0


def test_an_example_brings_its_tables_and_no_draft_is_lost(page, site):
    page.goto(f"{site.url}/#/submit")
    editor(page, "Conf").fill("my own")
    page.get_by_label("Start from an example").select_option("intersection")
    expect(editor(page, "Conf")).to_have_value(re.compile("lender"))
    if next(e for e in site.get("/examples")["items"] if e["name"] == "intersection")["missing_tables"]:
        page.get_by_role("button", name="Upload the example's tables").click()
        expect(page.get_by_text("tables are uploaded")).to_be_visible()
    assert site.get("/tables/example/shop")["rows"] > 0
    page.get_by_role("button", name="Bring back my draft").click()
    expect(editor(page, "Conf")).to_have_value("my own")

    page.get_by_label("Start from an example").select_option("probe")
    expect(editor(page, "DSL")).to_have_value(re.compile("Probe"))
    editor(page, "Conf").fill("edited")
    page.reload()
    expect(page.get_by_role("option", name="intersection", exact=True)).to_be_attached()
    expect(editor(page, "Conf")).to_have_value("edited")


def test_a_copy_of_a_job_keeps_its_numbers_and_is_submitted_once_though_a_reply_is_lost(page, site, tolerated):
    tolerated.append("ERR_FAILED")
    conf, dsl = probe_job(hosts=(), job={"timeout": 4321.0, "model_version": 2**53 + 1})
    page.goto(f"{site.url}/#/submit?from={site.submit(conf, dsl)}")
    expect(editor(page, "Conf")).to_have_value(re.compile("4321"))
    lost = []

    def lose_reply(route):
        lost.append(route.fetch().json()["job_id"])
        route.abort()

    page.route("**/api/v1/jobs", lose_reply, times=1)
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("No reply came")
    page.reload()
    assert [submit(page)] == lost
    assert json.dumps(site.get(f"/jobs/{lost[0]}/conf")["conf"]) == json.dumps(conf)

    page.go_back()
    assert submit(page) != lost[0]


def test_paths_are_found_in_the_text_and_syntax_is_judged_as_the_browser_does(page, site):
    text = '{"a": {"b": 1}, "a.b": {"c[0]": [true, "😀"]}, "\\u0064": 1, "e": 1, "e": 2e3}'
    places = {
        ".a.b": '"b": 1',
        ".a.b.c[0][1]": '"😀"',
        ".d": '"\\u0064": 1',
        ".e": '"e": 2e3',
        ".a.absent.deeper": '"a": {',
        ".ab": "{",
    }
    chance = random.Random(0)
    cuts = [(chance.randrange(len(text)), chance.randrange(3)) for _ in range(1000)]
    mutants = [text[:at] + chance.choice(["", *'{}[]",:\\0-.e \n\t\xa0']) + text[at + cut :] for at, cut in cuts]
    page.goto(f"{site.url}/#/submit")
    found, disputed = page.evaluate(
        """async ([text, paths, mutants]) => {
            const { locate, outline } = await import("./board/pages/submit/places.js");
            const parses = (mutant) => { try { return Boolean(JSON.parse(mutant)); } catch { return false; } };
            return [
                paths.map((path) => locate(outline(text).tree, path)).map(({ start, end }) => text.slice(start, end)),
                mutants.filter((mutant) => parses(mutant) !== Boolean(outline(mutant).tree)),
            ];
        }""",
        [text, list(places), mutants],
    )
    assert (found, disputed) == (list(places.values()), [])
