"""Fit scikit-learn's Wisconsin breast cancer dataset with a time budget of five seconds."""

from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from metaml import MetaAutoClassifier

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = MetaAutoClassifier(time_budget=5, random_state=0).fit(X_train, y_train)

leaderboard = model.leaderboard_
print(leaderboard[["learner", "origin", "score", "seconds", "weight"]].head(10).round(3))
print(f"\n{len(leaderboard)} trials, {len(model.ensemble_.members)} in the ensemble")
print(f"Validation log loss: {-model.validation_score_:.3f}")
print(f"Held-out log loss:   {log_loss(y_test, model.predict_proba(X_test)):.3f}")
print(f"Held-out accuracy:   {model.score(X_test, y_test):.3f}")
