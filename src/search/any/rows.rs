//! Rows whose type is known only at run time.

use std::ops::Range;

use bytemuck::cast_slice;
#[cfg(feature = "half")]
use half::{bf16, f16};

use crate::kernel::value::Kind;
use crate::{Element, Error, RowKind, Rows, sparse};

/// Defines everything that has a case for each element type.
macro_rules! define_kinds {
    ($($(#[$cfg:meta])? $Kind:ident($type:ident)),*) => {
        /// Dense rows of any element type, or sparse rows. Each of those converts into it, and
        /// back with `try_into`.
        ///
        /// ```
        /// let rows = cosimd::AnyRows::from(cosimd::Rows::new(&[1.0, 2.0, 3.0, 4.0], 2)?);
        /// assert_eq!((rows.len(), rows.dim()), (2, 2));
        /// assert_eq!(rows.slice(1..2).row(0), cosimd::AnyRow::F32(&[3.0, 4.0]));
        /// # Ok::<(), cosimd::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        pub enum AnyRows<'a> {
            $(#[doc = concat!("Dense rows of `", stringify!($type), "`.")] $(#[$cfg])? $Kind(Rows<'a, $type>),)*
            /// Sparse rows.
            Sparse(sparse::Rows<'a>),
        }

        /// One of [`AnyRows`]. A slice, an array, a `Vec` or a sparse vector converts into it.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum AnyRow<'a> {
            $(#[doc = concat!("A dense row of `", stringify!($type), "`.")] $(#[$cfg])? $Kind(&'a [$type]),)*
            /// A sparse row.
            Sparse(sparse::Vector<'a>),
        }

        impl<'a> AnyRows<'a> {
            /// What the rows are made of.
            pub fn kind(self) -> RowKind {
                match self {
                    $($(#[$cfg])? Self::$Kind(_) => RowKind::$Kind,)*
                    Self::Sparse(_) => RowKind::Sparse,
                }
            }

            /// One row. Panics if there is no such row.
            #[track_caller]
            pub fn row(self, row: usize) -> AnyRow<'a> {
                match self {
                    $($(#[$cfg])? Self::$Kind(rows) => rows.row(row).into(),)*
                    Self::Sparse(rows) => rows.row(row).into(),
                }
            }

            /// A run of the rows, numbered from 0 again. Panics if it is out of range.
            #[track_caller]
            pub fn slice(self, range: Range<usize>) -> Self {
                match self {
                    $($(#[$cfg])? Self::$Kind(rows) => rows.slice(range).into(),)*
                    Self::Sparse(rows) => rows.slice(range).into(),
                }
            }

            fn shape(self) -> (usize, usize) {
                match self {
                    $($(#[$cfg])? Self::$Kind(rows) => (rows.len(), rows.dim()),)*
                    Self::Sparse(rows) => (rows.len(), rows.dim()),
                }
            }
        }

        impl AnyRow<'_> {
            /// What the row is made of.
            pub fn kind(self) -> RowKind {
                match self {
                    $($(#[$cfg])? Self::$Kind(_) => RowKind::$Kind,)*
                    Self::Sparse(_) => RowKind::Sparse,
                }
            }
        }

        impl RowKind {
            /// The kind of dense rows of `T`.
            pub(crate) const fn of<T: Element>() -> Self {
                match T::KIND {
                    $($(#[$cfg])? Kind::$Kind => Self::$Kind,)*
                    _ => unreachable!(),
                }
            }
        }

        // In each conversion `T` is the type of one case, and the compiler drops the others.
        impl<'a, T: Element> From<Rows<'a, T>> for AnyRows<'a> {
            fn from(rows: Rows<'a, T>) -> Self {
                match RowKind::of::<T>() {
                    $($(#[$cfg])? RowKind::$Kind => Self::$Kind(Rows(rows.0.cast())),)*
                    RowKind::Sparse => unreachable!(),
                }
            }
        }

        impl<'a, T: Element> From<&'a [T]> for AnyRow<'a> {
            fn from(row: &'a [T]) -> Self {
                match RowKind::of::<T>() {
                    $($(#[$cfg])? RowKind::$Kind => Self::$Kind(cast_slice(row)),)*
                    RowKind::Sparse => unreachable!(),
                }
            }
        }

        impl<'a, T: Element> TryFrom<AnyRows<'a>> for Rows<'a, T> {
            type Error = Error;

            fn try_from(rows: AnyRows<'a>) -> Result<Self, Error> {
                match rows {
                    $($(#[$cfg])? AnyRows::$Kind(rows) if T::KIND == Kind::$Kind => Ok(Rows(rows.0.cast())),)*
                    _ => Err(rows.kind().is_not(RowKind::of::<T>())),
                }
            }
        }

        impl<'a, T: Element> TryFrom<AnyRow<'a>> for &'a [T] {
            type Error = Error;

            fn try_from(row: AnyRow<'a>) -> Result<Self, Error> {
                match row {
                    $($(#[$cfg])? AnyRow::$Kind(row) if T::KIND == Kind::$Kind => Ok(cast_slice(row)),)*
                    _ => Err(row.kind().is_not(RowKind::of::<T>())),
                }
            }
        }
    };
}

define_kinds! {
    F32(f32),
    #[cfg(feature = "half")] F16(f16),
    #[cfg(feature = "half")] Bf16(bf16),
    I8(i8),
    U8(u8)
}

/// Evaluates `$dense` with `$T` as the element type of `$kind`, or else `$sparse`.
macro_rules! match_kind {
    ($kind:expr, $T:ident => $dense:expr, Sparse => $sparse:expr $(,)?) => {
        match_kind!(@cases $kind, $T, $dense, $sparse, F32(f32), I8(i8), U8(u8),
            #[cfg(feature = "half")] F16(half::f16), #[cfg(feature = "half")] Bf16(half::bf16))
    };
    (@cases $kind:expr, $T:ident, $dense:expr, $sparse:expr, $($(#[$cfg:meta])? $Kind:ident($type:ty)),*) => {
        match $kind {
            $($(#[$cfg])? $crate::RowKind::$Kind => {
                type $T = $type;
                $dense
            })*
            $crate::RowKind::Sparse => $sparse,
        }
    };
}
pub(crate) use match_kind;

impl AnyRows<'_> {
    /// The number of rows.
    pub fn len(self) -> usize {
        self.shape().0
    }

    /// Whether there are no rows.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The number of columns.
    pub fn dim(self) -> usize {
        self.shape().1
    }
}

impl<'a> TryFrom<AnyRows<'a>> for sparse::Rows<'a> {
    type Error = Error;

    fn try_from(rows: AnyRows<'a>) -> Result<Self, Error> {
        let AnyRows::Sparse(rows) = rows else { return Err(rows.kind().is_not(RowKind::Sparse)) };
        Ok(rows)
    }
}

impl<'a> TryFrom<AnyRow<'a>> for sparse::Vector<'a> {
    type Error = Error;

    fn try_from(row: AnyRow<'a>) -> Result<Self, Error> {
        let AnyRow::Sparse(row) = row else { return Err(row.kind().is_not(RowKind::Sparse)) };
        Ok(row)
    }
}

impl<'a> From<sparse::Rows<'a>> for AnyRows<'a> {
    fn from(rows: sparse::Rows<'a>) -> Self {
        Self::Sparse(rows)
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for AnyRow<'a> {
    fn from(row: &'a [T; N]) -> Self {
        row.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for AnyRow<'a> {
    fn from(row: &'a Vec<T>) -> Self {
        row.as_slice().into()
    }
}

impl<'a> From<sparse::Vector<'a>> for AnyRow<'a> {
    fn from(row: sparse::Vector<'a>) -> Self {
        Self::Sparse(row)
    }
}
