"""The figures of `planax reproduce`. Each module has `make() -> Figure`, and is imported only when asked for."""

FIGURES = {
    "value-iteration": "value_iteration",
    "four-rooms-options": "four_rooms_options",
    "hanoi": "hanoi",
    "inventory": "inventory",
    "dyna-maze": "dyna_maze",
    "linear-dyna": "linear_dyna",
    "successor-fields": "successor_fields",
    "successor-transfer": "successor_transfer",
    "value-equivalence": "value_equivalence",
    "affordances": "affordances",
    "search-scaling": "search_scaling",
    "model-based-vs-model-free": "model_based_vs_model_free",
}
