"""Triggers, strategies and compressors. They return plans, and write nothing."""
