"""Takes packets from MQTT, serial links and LoRaWAN network servers."""
