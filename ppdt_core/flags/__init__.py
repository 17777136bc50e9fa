"""The flags that both programs take."""
