from app import app
from wasmpane.testing import Client


def test_the_most_frequent_word_comes_first():
    result = Client(app).call("count_words", text="One fish, two fish", top=1)
    assert result.structured == {"title": "4 words", "bars": [{"label": "fish", "value": 2}]}
