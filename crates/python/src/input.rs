//! Dense or sparse rows, as an argument.

use cosimd::{AnyRows, Context, Error};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::array::{Array, with_element};
use crate::csr::{Csr, Parts};

pub enum Input<'py> {
    Dense(Array<'py>),
    Sparse(Csr<'py>),
}

impl<'py> FromPyObject<'_, 'py> for Input<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyTuple>() {
            object.extract().map(Self::Sparse)
        } else {
            object.extract().map(Self::Dense)
        }
    }
}

impl Input<'_> {
    pub fn view(&self) -> PyResult<InputView<'_>> {
        match self {
            Self::Dense(array) => {
                let view = array.view()?;
                with_element!(view.value_type, T => Ok(InputView::Dense(view.rows::<T>()?.into())))
            }
            Self::Sparse(csr) => csr.parts().map(InputView::Sparse),
        }
    }
}

/// An [`Input`] that can be read without the GIL.
#[derive(Clone, Copy)]
pub enum InputView<'a> {
    Dense(AnyRows<'a>),
    Sparse(Parts<'a>),
}

impl InputView<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::Dense(rows) => rows.len(),
            Self::Sparse(parts) => parts.len(),
        }
    }

    /// The size that [`run`](crate::call::run) takes. A short row costs as much as one of 32 values.
    pub fn size(self) -> usize {
        match self {
            Self::Dense(rows) => rows.len() * rows.dim().max(32),
            Self::Sparse(parts) => parts.size(),
        }
    }

    pub fn with_rows<R>(
        self,
        context: Context,
        work: impl FnOnce(AnyRows) -> Result<R, Error>,
    ) -> Result<R, Error> {
        match self {
            Self::Dense(rows) => work(rows),
            Self::Sparse(parts) => parts.with_rows(context, |rows| work(rows.into())),
        }
    }
}
