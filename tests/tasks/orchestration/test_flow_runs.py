"""What Prefect's UI is given."""

from tasks.orchestration.flow_runs import escape_markdown
from tasks.system.environment import slug


def test_users_text_stays_text():
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for name in ("</script>", "![a](http://b)", "a|b", "_a_ **b** `c` ~~d~~", "&lt; \\", "<25", "snake_case"):
        tokens = markdown.parse(f"| h |\n| --- |\n| {escape_markdown(name)} |")
        cell = [token for token in tokens if token.type == "inline"][-1]
        assert [(child.type, child.content) for child in cell.children] == [("text", name)]
    names = ["a b", "a.b", "A-b", "Müller", "日本"]
    assert len({*map(slug, names)}) == len(names) and all(slug(name).replace("-", "").isalnum() for name in names)
