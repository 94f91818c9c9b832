"""Jinja pages, partials and CSS. They compute nothing."""
