"""mctx's dataclasses, declared as `Any` because type checkers cannot see the fields that chex gives them."""

from typing import Any

import mctx

ChanceRecurrentFnOutput: Any = mctx.ChanceRecurrentFnOutput
DecisionRecurrentFnOutput: Any = mctx.DecisionRecurrentFnOutput
GumbelMuZeroExtraData: Any = mctx.GumbelMuZeroExtraData
PolicyOutput: Any = mctx.PolicyOutput
RecurrentFnOutput: Any = mctx.RecurrentFnOutput
RootFnOutput: Any = mctx.RootFnOutput
Tree: Any = mctx.Tree
