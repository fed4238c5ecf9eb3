# Runs unsnag ahead of a helm_release. The machine that applies needs unsnag on PATH.
terraform {
  required_providers {
    helm = {
      source  = "registry.terraform.io/hashicorp/helm"
      version = "~> 3.1"
    }
  }
}

variable "kubeconfig" {
  type = string
}

variable "namespace" {
  type    = string
  default = "shop"
}

variable "allow" {
  description = "Consent, as for unsnag's --allow."
  type        = list(string)
  default     = []
}

# unsnag and Helm must get the same inputs, so they are given once.
locals {
  release = "web"
  chart   = "${path.module}/chart"
  values  = "${path.module}/values.yaml"
}

provider "helm" {
  kubernetes = {
    config_path = var.kubeconfig
  }
}

resource "terraform_data" "unsnag" {
  # On every apply: a release can get stuck while no input changes.
  triggers_replace = plantimestamp()

  provisioner "local-exec" {
    command = "unsnag fix"
    environment = {
      KUBECONFIG       = var.kubeconfig
      UNSNAG_RELEASE   = local.release
      UNSNAG_NAMESPACE = var.namespace
      UNSNAG_CHART     = local.chart
      UNSNAG_VALUES    = local.values
      UNSNAG_DEPLOYER  = "helm3"
      UNSNAG_ALLOW     = join(",", var.allow)
    }
  }
}

resource "helm_release" "web" {
  depends_on = [terraform_data.unsnag]

  name      = local.release
  namespace = var.namespace
  chart     = local.chart
  values    = [file(local.values)]
  wait      = false
}
