"""What is kept between runs: the model, and the state beside it."""
