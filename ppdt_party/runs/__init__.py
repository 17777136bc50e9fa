"""A script for each kind of job: the steps that one party takes, in order."""
