"""A Spark program for YARN: spark_job.py SETTINGS. A shuffle feeds a kernel, beside an ordinary job."""

import json
import operator
import sys
from concurrent.futures import ThreadPoolExecutor

import pyspark

from dfe.cluster.spark import map_partitions


def with_board(value):
    resource = pyspark.TaskContext.get().resources().get("fpga")
    return value, resource.addresses[0] if resource else None


settings = pyspark.SparkConf().setAll(json.loads(sys.argv[1]).items())
with pyspark.SparkContext("yarn", "tests", conf=settings) as spark, ThreadPoolExecutor() as pool:
    pairs = spark.parallelize([(number % 4, number) for number in range(20)], 2)
    sums = pairs.reduceByKey(operator.add, 4).values()
    scaled = map_partitions("scale", sums, scalars={"gain": 3}).map(with_board)
    ordinary = spark.range(4, numSlices=2).map(with_board)
    print(json.dumps(list(pool.map(pyspark.RDD.collect, [scaled, ordinary]))))
