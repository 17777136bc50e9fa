"""Pages and pictures for people: a model's report and the privacy officer's sheet."""
