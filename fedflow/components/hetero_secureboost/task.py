"""SecureBoost (Cheng et al., IEEE Intelligent Systems 2021), with the savings of SecureBoost+ (Chen et al., 2021).

Each member cuts its own columns into quantile bins. Then, for each tree:

1. The guest encrypts each row's gradient and hessian, in one plaintext, and sends them to the hosts.
2. At each level it tells the hosts which rows share a node.
3. A host adds the ciphertexts up by column and bin for the smaller of two siblings, and subtracts for the larger.
   It forms the sums on the left of every split, shuffles them, joins many into each ciphertext and refreshes that.
4. The guest decrypts the sums and picks each node's best split, among the hosts' and its own.
5. The host of a chosen split keeps its column and threshold, and returns a number for it and which rows go left.

A host learns which rows share a node, and which of its splits won. The guest learns the sums for every split that a
host could make, without its column or threshold, and the sides of those that won. `routing.py` and `eini.py` score.
"""

from fedflow.components.hetero_secureboost.guest import Guest
from fedflow.components.hetero_secureboost.host import Host
from fedflow.components.hetero_secureboost.parameters import SecureBoostParameters
from fedflow.components.training.frame import run_learner
from fedflow.runtime.context import Context


def run_guest(context: Context, parameters: SecureBoostParameters) -> None:
    run_learner(Guest(context, parameters))


def run_host(context: Context, parameters: SecureBoostParameters) -> None:
    run_learner(Host(context, parameters))
