import pytest

pytestmark = pytest.mark.django_db

SUITE = "threshold = 7.5\n"


def table(level_ms):
    rows = (f"café,duration,{level_ms + step}.25,ms\n" for step in range(6))
    return "scenario,metric,value,unit\n" + "".join(rows)


def from_windows(text):
    return text.replace("\n", "\r\n").encode("utf-16")


def from_a_spreadsheet(text):
    cells = text.replace(",", ";").replace(".", ",").replace("value", "Value")
    return from_windows(f"Run of Monday\n\n{cells};;;\n")


def test_uploads_from_windows_get_the_verdict_of_clean_ones(ci):
    def metrics(save_table, save_suite):
        response = ci.send_form(
            "comparisons/",
            before=("my before.csv", save_table(table(200))),
            after=("my after.csv", save_table(table(250))),
            suite=("pacegate (1).toml", save_suite(SUITE)),
        )
        assert response.status_code == 201, response.text
        return response.json()["metrics"]

    clean = metrics(str.encode, str.encode)
    assert [(it["verdict"], it["threshold_pct"]) for it in clean] == [("regressed", 7.5)]
    assert metrics(from_a_spreadsheet, from_windows) == clean


def test_an_empty_suite_gives_the_defaults_and_says_so(ci):
    suite, samples = ("s.toml", from_windows("\n")), ("a.csv", table(200).encode())
    comparison = ci.send_form(
        "comparisons/", before=samples, after=("b.csv", table(201).encode()), suite=suite
    ).json()
    for document in (comparison, ci.submit(suite=suite)):
        assert "s.toml is empty, so every setting has its default." in document["warnings"]
