"""How `ranker` is fitted: signals, examples from an inner cut, and the blend learnt from them."""
