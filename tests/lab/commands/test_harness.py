from tests.conftest import CHECKOUT

SPAN = "dev/pacegate/harness/Span.java"


def test_a_file_that_differs_is_replaced_only_by_force(pacegate, tmp_path):
    span, rules = tmp_path / "src/main/java" / SPAN, tmp_path / "pacegate-rules.pro"
    span.parent.mkdir(parents=True)
    span.write_text("// Ours")

    refused = pacegate("harness", ".")
    assert (refused.returncode, span.read_text(), rules.exists()) == (2, "// Ours", False)
    assert "Span.java. Add --force" in refused.stderr

    assert f"Replaced src/main/java/{SPAN}" in pacegate("harness", ".", "--force").stdout
    assert span.read_text() == (CHECKOUT / "deploy/android/src" / SPAN).read_text()

    rules.write_text(rules.read_text(), newline="\r\n")
    assert "up to date" in pacegate("harness", ".").stdout


def test_a_mistyped_module_is_not_created(pacegate, tmp_path):
    refused = pacegate("harness", "ap")
    assert (refused.returncode, (tmp_path / "ap").exists()) == (2, False)
    assert "ap is not a folder" in refused.stderr
