//! Decides which operators a recipe uses, and with what weights.

use super::{Recipe, RecipeError};
use crate::operators::{Material, Operator};

impl Recipe {
    /// The recipe's own weights, or else equal ones for the operators that use its material.
    pub(crate) fn weights(&self) -> Result<[f32; Operator::COUNT], RecipeError> {
        if self.operators.is_empty() {
            let has_material = self.has_material();
            return Ok(std::array::from_fn(|at| {
                let material = Operator::ALL[at].material();
                f32::from(self.has(material) || (!has_material && material == Material::Input))
            }));
        }
        let mut weights = [0.0; Operator::COUNT];
        for (&operator, &weight) in self.operators.iter().filter(|(_, weight)| **weight > 0.0) {
            if let Some(field) = operator.required_field()
                && !self.can_use(operator)
            {
                return Err(RecipeError::MissingMaterial { operator, field });
            }
            weights[operator as usize] = weight;
        }
        if weights.iter().all(|&weight| weight == 0.0) {
            return Err(RecipeError::NoOperator);
        }
        Ok(weights)
    }

    /// Whether the recipe brings anything for operators to draw on.
    pub fn has_material(&self) -> bool {
        Operator::ALL.iter().any(|op| self.has(op.material()))
    }

    /// Whether the recipe has, or can borrow, what the operator needs.
    pub(crate) fn can_use(&self, operator: Operator) -> bool {
        operator.required_field().is_none() || self.has(operator.material())
    }

    fn has(&self, material: Material) -> bool {
        match material {
            Material::Input | Material::OnRequest => false,
            Material::Tokens => {
                !self.tokens.is_empty()
                    || !self.word_groups.is_empty()
                    || !self.edge_tokens.is_empty()
            }
            Material::Phrases => !self.phrases.is_empty(),
            Material::Donors => {
                !self.fragments.is_empty() || !self.samples.is_empty() || !self.grammar.is_empty()
            }
            Material::Grammar => !self.grammar.is_empty(),
            Material::Delimiters => !self.delimiters.is_empty(),
            Material::Layout => self.layout.is_some(),
        }
    }
}
