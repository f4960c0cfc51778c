"""What a reader may be shown. It promises that a capture which is refused is in no answer to any query."""
