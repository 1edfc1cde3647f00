"""Compares two search budgets on Catch, two seeds each. Run again, it trains only what is missing."""

from planax.launch import report, sweep

if __name__ == "__main__":
    runs = sweep("classic", "gumbel_muzero", tasks=["catch"], seeds=[0, 1], vary={"agent.simulations": [2, 8]})
    for method, aggregates in report(runs.directory, out="runs/report.html").aggregates.items():
        print("{}: IQM {:z.0f}% [{:z.0f}, {:z.0f}]".format(method, *aggregates["iqm"]))
