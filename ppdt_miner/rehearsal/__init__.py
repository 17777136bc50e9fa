"""A rehearsal: one pooled table cut into parties, whose real daemons run on this machine."""
