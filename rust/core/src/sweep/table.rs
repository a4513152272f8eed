//! Runs as an Arrow table.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, RecordBatch, RecordBatchReader,
};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};

use super::axis::Place;
use super::evaluator::Evaluator;
use super::{Run, Runs};
use crate::error::Result;
use crate::libraries::deepspeed::batch::Batch;
use crate::value::{Value, whole};
use crate::write::json_line;

const BATCH_ROWS: usize = 1 << 16;
const NUMBER_COLUMNS: [&str; 5] = ["index", "world_size", "global_batch", "micro_batch", "accumulation"];

/// The narrowest type that holds every value of a key.
#[derive(Clone, Copy)]
enum Holds {
    Flags,
    Integers,
    Numbers,
    Text,
    /// Lists, maps or a mixture, each as JSON.
    Json,
}

impl Holds {
    fn of<'a>(values: impl Iterator<Item = &'a Value> + Clone) -> Self {
        let all = |fits: fn(&Value) -> bool| values.clone().all(|value| value.is_null() || fits(value));
        let is_exact = |value: &Value| match value {
            Value::Int(number) => whole(*number as f64) == Some(*number),
            _ => value.as_number().is_some(),
        };
        match () {
            () if all(|value| value.as_text().is_some()) => Self::Text,
            () if all(|value| value.as_bool().is_some()) => Self::Flags,
            () if all(|value| matches!(value, Value::Int(_))) => Self::Integers,
            () if all(is_exact) => Self::Numbers,
            () => Self::Json,
        }
    }

    fn data_type(self) -> DataType {
        match self {
            Self::Flags => DataType::Boolean,
            Self::Integers => DataType::Int64,
            Self::Numbers => DataType::Float64,
            Self::Text | Self::Json => DataType::LargeUtf8,
        }
    }

    fn array<'a>(self, values: impl Iterator<Item = &'a Value>) -> ArrayRef {
        match self {
            Self::Flags => Arc::new(values.map(Value::as_bool).collect::<BooleanArray>()),
            Self::Integers => Arc::new(values.map(Value::as_whole).collect::<Int64Array>()),
            Self::Numbers => Arc::new(values.map(Value::as_number).collect::<Float64Array>()),
            Self::Text => Arc::new(values.map(Value::as_text).collect::<LargeStringArray>()),
            Self::Json => Arc::new(
                values
                    .map(|value| (!value.is_null()).then(|| json_line(value)))
                    .collect::<LargeStringArray>(),
            ),
        }
    }
}

/// A reader that makes the table batch by batch: the id, the index, the world size, the batch numbers, and a
/// column for each swept key.
pub struct Table {
    runs: Runs,
    evaluator: Evaluator,
    schema: SchemaRef,
    /// The axis, the key within it, and the type of each swept column.
    swept: Vec<(usize, usize, Holds)>,
    next: usize,
}

impl Runs {
    /// The runs as an Arrow table.
    pub fn table(&self) -> Table {
        let mut fields = vec![Field::new("id", DataType::LargeUtf8, false)];
        fields.extend(NUMBER_COLUMNS.map(|name| Field::new(name, DataType::Int64, true)));
        let mut swept = Vec::new();
        for (number, axis) in self.sweep().axes().iter().enumerate() {
            for (column, key) in axis.keys().iter().enumerate() {
                if axis.places[column] != Place::WorldSize {
                    let holds = Holds::of(axis.column(column));
                    let is_taken = fields.iter().any(|field| field.name() == key);
                    let name = if is_taken { format!("config.{key}") } else { key.to_string() };
                    fields.push(Field::new(name, holds.data_type(), true));
                    swept.push((number, column, holds));
                }
            }
        }
        let metadata = [
            ("trainconf.id_scheme", self.sweep().id_scheme().to_string()),
            ("trainconf.deepspeed", self.sweep().release().asked.to_string()),
            ("trainconf.host", self.sweep().host().name().to_owned()),
        ];
        let metadata: std::collections::HashMap<String, String> =
            metadata.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, metadata));
        Table { runs: self.clone(), evaluator: Evaluator::new(self.sweep()), schema, swept, next: 0 }
    }
}

impl Table {
    fn columns(&mut self, runs: &[Run]) -> Result<Vec<ArrayRef>> {
        let sweep = self.runs.sweep();
        let sizes = runs.iter().map(|run| self.evaluator.sizes(run.index)).collect::<Result<Vec<_>>>()?;
        let positions = runs.iter().map(|run| sweep.positions(run.index)).collect::<Result<Vec<_>>>()?;
        let batch = |number: fn(Batch) -> i64| -> ArrayRef {
            Arc::new(sizes.iter().map(|(_, batch)| batch.map(number)).collect::<Int64Array>())
        };
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(LargeStringArray::from_iter_values(runs.iter().map(|run| run.id.to_string()))),
            Arc::new(Int64Array::from_iter_values(runs.iter().map(|run| run.index as i64))),
            Arc::new(sizes.iter().map(|(world_size, _)| *world_size).collect::<Int64Array>()),
            batch(|batch| batch.global_batch),
            batch(|batch| batch.micro_batch),
            batch(|batch| batch.accumulation),
        ];
        columns.extend(self.swept.iter().map(|&(axis, column, holds)| {
            holds.array(positions.iter().map(|at| &sweep.axes()[axis].row(at[axis])[column]))
        }));
        Ok(columns)
    }
}

impl Iterator for Table {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let all = self.runs.clone();
        let runs = all.list()[self.next..].chunks(BATCH_ROWS).next()?;
        self.next += runs.len();
        let columns = self.columns(runs).map_err(|error| ArrowError::ExternalError(Box::new(error)));
        Some(columns.and_then(|columns| RecordBatch::try_new(self.schema(), columns)))
    }
}

impl RecordBatchReader for Table {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }
}
