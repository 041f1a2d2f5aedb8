"""Network layers that encoders and heads share."""
