"""What each job discloses and to whom: the catalogue, and the plans that are made from it."""
