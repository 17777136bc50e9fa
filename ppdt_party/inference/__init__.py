"""Using a stored model: prediction and evaluation."""
