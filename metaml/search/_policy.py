"""The controller's policy: a recurrent network that selects a sequence of discrete actions."""

import numpy as np

from metaml.neural import Layer, Parameter, Workspace

HIDDEN_SIZE = 32
# The action at a step whose hyperparameter is inactive.
SKIPPED = -1
# Each bias affects only one action, so it can have a higher learning rate than shared weights.
BIAS_RATE_MULTIPLIER = 3.0
MASKED_LOGIT = -1e4


class Policy(Layer):
    """Maps contexts of shape (rows, context_size) to log π of shape (steps, rows, actions).

    `action_counts[branch, step]` is the number of valid actions. The first action selects the
    branch, which determines the later steps. `forward` conditions each step on the earlier actions
    in `workspace.targets`, of shape (steps, rows).
    """

    def __init__(self, action_counts: np.ndarray, context_size: int) -> None:
        self._step_count = action_counts.shape[1]
        action_counts = np.maximum(action_counts, 1)
        self._logit_mask = np.where(
            np.arange(action_counts.max()) < action_counts[..., None], 0, MASKED_LOGIT
        )
        # Each action of each step has a row in the embedding. Row 0 stands for no action.
        self._first_token = (
            1 + np.cumsum(action_counts).reshape(action_counts.shape) - action_counts
        )
        self.embedding = Parameter((1 + action_counts.sum(), HIDDEN_SIZE), std=0.5)
        self.context = Parameter((context_size, HIDDEN_SIZE), std=0.1)
        self.recurrent = Parameter((HIDDEN_SIZE, HIDDEN_SIZE), std=0.7 / HIDDEN_SIZE**0.5)
        self.output = Parameter((HIDDEN_SIZE, action_counts.max()))
        self.bias = Parameter(self._logit_mask.shape, rate_multiplier=BIAS_RATE_MULTIPLIER)

    def sample(self, context: np.ndarray, count: int, rng: np.random.RandomState) -> np.ndarray:
        """Return sampled actions of shape (steps, count)."""
        actions = np.zeros((self._step_count, count), dtype=int)
        state, tokens = np.zeros((count, HIDDEN_SIZE)), np.zeros(count, dtype=int)
        context_input = context @ self.context.value
        for step in range(self._step_count):
            branch = actions[0].copy()
            state = self._update_state(state, context_input + self.embedding.value[tokens])
            logits = self._compute_logits(state, branch, step)
            actions[step] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
            tokens = self._first_token[branch, step] + actions[step]
        return actions

    def forward(self, x: np.ndarray, workspace: Workspace) -> np.ndarray:
        actions, steps = workspace.targets, np.arange(self._step_count)[:, None]
        branches = np.where(steps == 0, 0, actions[0])
        action_tokens = np.where(
            actions == SKIPPED, 0, self._first_token[branches, steps] + actions
        )
        tokens = np.vstack([np.zeros_like(action_tokens[0]), action_tokens[:-1]])
        step_inputs = self.embedding.value[tokens] + x.astype(workspace.dtype) @ self.context.value
        states = np.zeros((self._step_count + 1, len(x), HIDDEN_SIZE), workspace.dtype)
        for step, step_input in enumerate(step_inputs):
            states[step + 1] = self._update_state(states[step], step_input)
        logits = self._compute_logits(states[1:], branches, steps)
        logits -= logits.max(axis=2, keepdims=True)
        workspace.saved_for_backward[self] = x, tokens, states, branches * self._step_count + steps
        return logits - np.log(np.exp(logits).sum(axis=2, keepdims=True))

    def backward(self, gradient: np.ndarray, workspace: Workspace) -> np.ndarray:
        """Backpropagate the gradient of the logits, from `compute_reinforce_gradient`."""
        x, tokens, states, bias_rows = workspace.saved_for_backward[self]
        _scatter_gradient(self.bias, bias_rows, gradient)
        self.output.gradient[...] = np.tensordot(states[1:], gradient, ([0, 1], [0, 1]))
        input_gradients, derivatives = gradient @ self.output.value.T, 1 - states[1:] ** 2
        for step in reversed(range(self._step_count)):
            input_gradients[step] *= derivatives[step]
            if step:
                input_gradients[step - 1] += input_gradients[step] @ self.recurrent.value.T
        self.recurrent.gradient[...] = np.tensordot(states[:-1], input_gradients, ([0, 1], [0, 1]))
        _scatter_gradient(self.embedding, tokens, input_gradients)
        context_gradient = input_gradients.sum(axis=0)
        self.context.gradient[...] = x.T @ context_gradient
        return context_gradient @ self.context.value.T

    def _update_state(self, state: np.ndarray, step_input: np.ndarray) -> np.ndarray:
        return np.tanh(state @ self.recurrent.value + step_input)

    def _compute_logits(
        self, state: np.ndarray, branch: np.ndarray, step: int | np.ndarray
    ) -> np.ndarray:
        logits = state @ self.output.value + self.bias.value[branch, step]
        logits += self._logit_mask[branch, step]
        return logits


def compute_reinforce_gradient(
    log_policy: np.ndarray, actions: np.ndarray, advantages: np.ndarray, bonuses: np.ndarray
) -> np.ndarray:
    """Return the logits' gradient of −Σ (advantage · log π(action) + bonus · entropy of π).

    `advantages` and `bonuses` have one value per row.
    """
    policy = np.exp(log_policy)
    is_selected = actions[..., None] == np.arange(policy.shape[2])
    entropy = -np.vecdot(policy, log_policy)[..., None]
    gradient = advantages[:, None] * (policy - is_selected)
    gradient += bonuses[:, None] * policy * (log_policy + entropy)
    return (gradient * (actions != SKIPPED)[..., None]).astype(policy.dtype)


def _scatter_gradient(table: Parameter, rows: np.ndarray, gradient: np.ndarray) -> None:
    """Sum `gradient` into the gradient of the looked-up `rows`. Faster than `np.add.at`."""
    width = table.shape[-1]
    flat_indices = (rows[..., None] * width + np.arange(width)).ravel()
    table.gradient[...] = np.bincount(flat_indices, gradient.ravel(), table.gradient.size).reshape(
        table.shape
    )
