"""The relay, which joins callers to parties that only dial out. See ppdt_core/net/relay/."""
