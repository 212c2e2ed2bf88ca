"""`recognizer review`: the local web page on which a collection is corrected, searched, taught and exported."""
