"""Where the wings meet: settling λ, τ and σ, the mode check, the tables."""
