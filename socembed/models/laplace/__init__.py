"""The Laplace approximation: a Gaussian at the MAP estimate, with the Hessian as its precision."""
