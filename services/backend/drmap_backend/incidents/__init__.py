"""The incidents of monitors, and what people say about them."""
