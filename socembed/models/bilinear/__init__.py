"""The poster's model, P(y = 1) = sigmoid(word vector . context vector), and what its methods share."""
