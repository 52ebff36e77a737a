"""Trains the forecaster that the service embeds, and records Keras's own answer for the test."""

import json

import keras
import numpy as np

keras.utils.set_random_seed(1)
rng = np.random.default_rng(1)

# Waves of any phase, with a period of 12 to 36 readings. Each window is followed by 3 readings to predict.
phase, period = rng.uniform(0, 2 * np.pi, (1024, 1)), rng.uniform(12, 36, (1024, 1))
waves = np.sin(phase + 2 * np.pi * np.arange(15) / period).astype("float32")

model = keras.Sequential(
    [keras.Input((None, 1)), keras.layers.LSTM(12), keras.layers.Dense(3)]
)
model.compile(keras.optimizers.Adam(0.02), "mse")
model.fit(waves[:, :12, None], waves[:, 12:], epochs=15, batch_size=64, verbose=0)
model.save("forecaster.keras")

readings = waves[0, :12]
forecast = model.predict(readings[None, :, None], verbose=0)[0]
with open("testdata/keras.json", "w") as file:
    json.dump({"readings": readings.tolist(), "forecast": forecast.tolist()}, file)
