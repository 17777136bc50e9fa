"""Protocols built on a commutative cipher. They need no dealer and know nothing of trees."""
