"""The transports that carry plans out, and what they share."""
