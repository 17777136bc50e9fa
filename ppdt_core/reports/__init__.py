"""Pages and pictures for people: a model's report and the privacy officer's sheet.

All markup is in `templates/`. The modules here only work out the text and the coordinates that
the templates show. `rendering.py` joins the two.
"""
