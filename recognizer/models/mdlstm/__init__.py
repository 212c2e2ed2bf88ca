"""The models of Bluche, Louradour and Messina (2016)."""
