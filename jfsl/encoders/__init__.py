"""Encoders turn examples into features."""

from jfsl.encoders._base import Encoder, Variables, custom, from_module, identity
from jfsl.encoders._conv4 import conv4
from jfsl.encoders._dense import adapter, linear, mlp

__all__ = ["Encoder", "Variables", "adapter", "conv4", "custom", "from_module", "identity", "linear", "mlp"]
