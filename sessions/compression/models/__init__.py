"""Compressors that ask a model, through the application's own SDK client."""

from sessions.compression.models.anthropic import AnthropicCompressor
from sessions.compression.models.openai import OpenAICompressor

__all__ = ["AnthropicCompressor", "OpenAICompressor"]
