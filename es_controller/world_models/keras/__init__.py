"""Importing the Keras files of AppliedDataSciencePartners/WorldModels."""
