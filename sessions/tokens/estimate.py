"""The default counter, which needs no vocabulary."""


class Estimate:
    """Estimates tokens from the text alone, erring high."""

    def count(self, text: str) -> int:
        return (len(text.encode("utf-8", "surrogatepass")) * 2 + 6) // 7
