"""Reads handwritten words from pixels: a sequence is a matrix, with a row for each character.

The characters are scikit-learn's 8 x 8 digits (Alpaydin and Kaynak, UCI), and the words are years. Neighbours tell a
chain what one image cannot, such as that a year which begins with 2 goes on with 0.
"""

import numpy as np
from sklearn.datasets import load_digits

import fastcrf

pixels, digits = load_digits(return_X_y=True)
images = np.column_stack([pixels / 16, np.ones(len(pixels))])  # the last feature is a bias
random = np.random.default_rng(0)


def write_years(n_words: int, usable: np.ndarray) -> tuple[list[np.ndarray], list[list[int]]]:
    years = [[int(digit) for digit in str(year)] for year in random.integers(1950, 2030, n_words)]
    return [images[[random.choice(usable[digits[usable] == digit]) for digit in year]] for year in years], years


first_half, second_half = np.array_split(np.arange(len(images)), 2)
(X, y), (X_test, y_test) = write_years(500, first_half), write_years(1000, second_half)

chain = fastcrf.CRF(c2=1).fit(X, y)
alone = fastcrf.CRF(c2=1).fit(np.concatenate(X)[:, None], np.reshape(y, (-1, 1)))  # every sequence has length 1
print(f"characters alone {alone.score(np.concatenate(X_test)[:, None], np.reshape(y_test, (-1, 1))):.3f}")
print(f"as words         {chain.score(X_test, y_test):.3f}")
