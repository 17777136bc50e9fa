"""A whole model in the forms that people and programs read. See docs/reference/exports.md."""
