from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.test_invariants import NAMES, commands, policies
from tests.core.world import accepted
from toolgate.core.cost import Effect, budget, budget_change

effects = st.sampled_from([Effect.NONE, Effect.REFUSES | Effect.HIDES, Effect.ALL])


@settings(max_examples=150)
@given(policies, commands, st.fixed_dictionaries(dict.fromkeys(NAMES, effects)), st.booleans())
def test_the_cost_of_a_change_is_the_difference_of_the_budgets(before, command, can, searches):
    def effect_under(policy):
        # As in Codex, the switch for one built-in tool takes another along.
        drops = Effect.DROPS if policy.state("subagent") == "off" else Effect.NONE
        return lambda tool: can[tool.name] | (drops if tool.name == "advisor" else Effect.NONE)

    both = before, accepted(before, [command])[0]
    old, new = (budget(each, effect_under(each), searches).sent for each in both)
    assert budget_change(both, tuple(map(effect_under, both)), searches) == new - old
