import json


def write_side(folder, *routes):
    folder.mkdir()
    for run in range(3):
        root = {"traceId": f"{run + 1:016x}", "id": "a" * 16, "timestamp": 10**6, "duration": 9000}
        calls = [
            root | {"id": f"{n + 1:016x}", "parentId": root["id"], "name": f"GET {route}/{run}{n}"}
            for n, route in enumerate(routes)
        ]
        (folder / f"{run}.json").write_text(json.dumps([root | {"name": "open_chat"}, *calls]))


def test_a_change_exits_with_1_and_is_given_as_json_and_a_page(pacegate, tmp_path):
    write_side(tmp_path / "before", "/users")
    write_side(tmp_path / "after", *["/users"] * 12)
    result = pacegate("trace-diff", "before", "after", "--json", "--out", "report")
    assert result.returncode == 1
    [change] = json.loads(result.stdout)["changes"]
    assert [change[key] for key in ("kind", "path", "before", "after")] == [
        "count",
        ["open_chat", "GET /users/{id}"],
        1,
        12,
    ]
    assert change["sentence"] in (tmp_path / "report/trace-diff.html").read_text(encoding="utf-8")


def test_a_route_that_the_suite_excludes_is_no_change(pacegate, tmp_path):
    write_side(tmp_path / "before", "/users")
    write_side(tmp_path / "after", "/users", "/ping")
    (tmp_path / "pacegate.toml").write_text('[traces]\nexclude = ["/ping/*"]')
    result = pacegate("trace-diff", "before", "after", "--suite", "pacegate.toml")
    assert result.returncode == 0
    assert "Nothing changed" in result.stdout


def test_a_file_that_is_no_trace_is_bad_input(pacegate, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    result = pacegate("trace-diff", "notes.txt", "notes.txt")
    assert result.returncode == 2
    assert "notes.txt" in result.stderr
