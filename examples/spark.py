"""python examples/spark.py MODEL INPUT OUTPUT COLUMN: adds the entities of a column to Parquet files, with PySpark."""

import sys
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import lit

import fastcrf

IN_SPARK = "array<struct<start: long, end: long, label: string, text: string, probability: double>>"
IN_ARROW = pa.list_(
    pa.struct(
        {"start": pa.int64(), "end": pa.int64(), "label": pa.string(), "text": pa.string(), "probability": pa.float64()}
    )
)


def with_entities(table: DataFrame, model: fastcrf.Model, column: str) -> DataFrame:
    sent = table.sparkSession.sparkContext.broadcast(model)  # each worker process opens it once
    schema = table.withColumn("entities", lit(None).cast(IN_SPARK)).schema

    def tag(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            entities = fastcrf.frames.extract(sent.value, batch[column], n_jobs=1)  # Spark has a task for each core
            yield batch.append_column("entities", entities.cast(IN_ARROW))

    return table.mapInArrow(tag, schema)


if __name__ == "__main__":
    model_path, source, target, name = sys.argv[1:]
    with SparkSession.builder.getOrCreate() as spark:
        with_entities(spark.read.parquet(source), fastcrf.load(model_path), name).write.parquet(target)
