import jax
import pytest

from experiments import film_reviews


@pytest.mark.parametrize("seed", range(3))
def test_the_tutorial_classifies_unseen_reviews(seed):
    unseen = film_reviews.UNSEEN
    assert not unseen.keys() & set(film_reviews.TEXTS)
    assert film_reviews.classify(film_reviews.train(jax.random.key(seed)), list(unseen)) == list(unseen.values())
