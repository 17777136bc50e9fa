"""A trained model: its trees and columns, what it predicts, and how it is stored."""
