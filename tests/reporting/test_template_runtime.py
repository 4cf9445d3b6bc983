import pytest
from jinja2 import DictLoader, Environment
from markupsafe import Markup

from masterymap.reporting.template_runtime import PageEnvironment, TemplateCache

TEMPLATES = {
    "base": "{% block body %}<p>{{ values[0] }}{% endblock %}",
    "page": """{% extends "base" %}
{% macro wrap(label) %}<i title="{{ label }}">{{ caller() }}</i>{% endmacro %}
{% block body %}{{ super() }}{% for value in values %}{% set text %}{{ value }}{% endset %}
{% call wrap(value) %}{{ text }}{{ text ~ value }}{{ value | e }}{% endcall %}{% endfor %}{% endblock %}""",
}


def render_page(environment_class, **options):
    environment = environment_class(loader=DictLoader(TEMPLATES), autoescape=True, **options)
    values = ["<b>'&\"", Markup("<b>'&\""), 1, True, 1.0, None, ["<"]]
    return environment.get_template("page").render(values=values)


@pytest.mark.parametrize("is_writable", [True, False])
def test_output_is_that_of_plain_jinja_with_and_without_a_cache(tmp_path, is_writable):
    cache = TemplateCache("masterymap.reporting.environment")
    cache.directory = str(tmp_path / "parent/cache")
    if not is_writable:
        (tmp_path / "parent").touch()
    for _ in range(2):
        assert render_page(PageEnvironment, bytecode_cache=cache) == render_page(Environment)
    assert len(list(tmp_path.rglob("*.cache"))) == len(TEMPLATES) * is_writable
