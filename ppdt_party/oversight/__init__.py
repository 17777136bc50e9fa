"""The steward's controls: the policy's enforcement, sign-off and the ledger."""
