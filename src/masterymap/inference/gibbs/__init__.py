"""The engine for many skills: it samples students as well as parameters. See docs/many-skills.md."""
